// What `launchcheck explain` answers.

#include <string>

#include "json/finding_fields.h"

namespace launchcheck {

static void fields(JsonWriter& io, const Cause& cause) {
    io.required("text", cause.text);
    io.optional("rule", cause.rule);
}

static void fields(JsonWriter& io, const Sightings& seen) {
    io.required("count", seen.count);
    io.required("line", seen.first_line);
    io.required("excerpt", seen.excerpt);
}

static void fields(JsonWriter& io, const ExplainedError& error) {
    io.required("name", error.name);
    io.required("code", error.code);
    io.optional("runtime_name", error.runtime_name);
    io.optional("old_code", error.old_code);
    io.optional("text", error.cuda_text);
    io.required("meaning", error.meaning);
    io.required("context_lost", error.context_lost);
    io.optional("causes", error.causes);
    io.optional("next_command", error.next_command);
    io.optional("by_old_number", error.by_old_number);
    io.optional("ambiguous", error.ambiguous);
    io.inlined("count", error.sightings);
}

static void fields(JsonWriter& io, const ExplainedMessage& message) {
    io.required("source", message.source);
    io.required("name", message.name);
    io.required("meaning", message.meaning);
    io.optional("notes", message.notes);
    io.optional("next_command", message.next_command);
    io.inlined("count", message.sightings);
}

static void fields(JsonWriter& io, const RuleSummary& rule) {
    io.required("id", rule.id);
    io.required("severity", rule.severity);
    io.required("summary", rule.summary);
    io.optional("details", joined(rule.details, " "));
    io.optional("example", joined(rule.example, "\n"));
}

std::string to_json(const Explained& explained) {
    const auto json = JsonWriter{}.object_of([&](JsonWriter& io) {
        io.required("schema_version", schema_version);
        io.required("errors", explained.errors);
        io.required("messages", explained.messages);
        io.required("rules", explained.rules);
        io.required("findings", explained.findings);
    });
    return dump(json, Layout::indented);
}

}  // namespace launchcheck
