#pragma once

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <ostream>
#include <string>

#include "support/command.h"

namespace launchcheck::testing {

using Json = nlohmann::json;

// A program's run under `launchcheck run`.
struct Watched : Outcome {
    Json report;

    // Copies, in which a field that is missing reads as null.
    Json summary() const { return report.at("summary"); }
    Json findings() const { return report.at("findings"); }
    Json finding(std::size_t index = 0) const { return report.at("findings").at(index); }
    // The last line of its text.
    std::string verdict() const { return err.substr(err.rfind("launchcheck: ")); }

    // Its findings' rules, with a space between.
    std::string rules() const;
};

Watched watched(const Words& command, const Words& environment = {}, const Words& options = {});

// The same, having checked that the program prints what it prints by itself.
Watched watched_unchanged(const Words& command, const Words& environment = {}, const Words& options = {});

// The right answer for one scenario of a program, which fails for it.
struct Answer {
    std::string scenario;
    std::string rules;
    std::string kernel;
    Json value;  // Of the last finding, as is the limit.
    Json limit;
    std::string cuda_error;
    std::string mark = scenario;
};

Watched check_answer(const std::string& path, const std::string& source, const Answer& answer,
                     const Words& environment);

// Checks that a command fails with one line that holds `reason`, and prints nothing else.
void check_refusal(const Words& command, int status, const std::string& reason, const Words& environment = {});

// What a command of the tool prints with --format json.
Json answer_of(const Words& arguments, const Words& environment = {});

// Checks that a location is the line of `source`, below tests/, that is marked "@mark".
void check_location(Json location, const std::string& source, const std::string& mark);

}  // namespace launchcheck::testing
