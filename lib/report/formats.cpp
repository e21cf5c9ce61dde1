#include "report/formats.h"

#include "report/json.h"
#include "report/text_report.h"

namespace launchcheck {

std::string rendered(const Report& report, Format format, const Setting& setting, bool colour) {
    switch (format) {
        case Format::json:
            return to_json(report, setting.root);
        case Format::sarif:
            return to_sarif(report, setting);
        case Format::junit:
            return to_junit(report, setting);
        case Format::github:
            return to_github(report, setting);
        case Format::text:
            break;
    }
    return report_text(report, colour);
}

}  // namespace launchcheck
