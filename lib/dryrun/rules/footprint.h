#pragma once

#include <cstdint>
#include <vector>

#include "dryrun/engine/engine.h"
#include "model/witness.h"

namespace launchcheck::ptx {

// Keeps the lowest and the highest access through each pointer argument, of each deed. It looks only at the first and
// the last lane of a warp.
class FootprintRecorder : public Observer {
public:
    explicit FootprintRecorder(const Machine& machine) : machine_{machine} {}

    void access(const Access& access) override;

    std::vector<AccessRange> ranges() const;

private:
    struct End {
        Actor actor;  // With one lane.
        std::int64_t offset = 0;
        std::uint32_t bytes = 0;
    };
    struct Ends {
        const Area* area = nullptr;
        AccessKind kind{};
        End lowest;
        End highest;
    };

    const Machine& machine_;
    std::vector<Ends> all_;
};

}  // namespace launchcheck::ptx
