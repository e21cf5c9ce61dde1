#include "dryrun/engine/value.h"

namespace launchcheck::ptx {

void Value::blend(const Value& other, Lanes lanes) {
    const bool keeps_some = (~unknown & ~lanes) != 0;
    const bool takes_some = (~other.unknown & lanes) != 0;
    if (area != other.area) area = !keeps_some && area == 0 ? other.area : !takes_some && other.area == 0 ? area : 0;
    origins |= other.origins;
    if (!keeps_some) {
        is_uniform = other.is_uniform;
        is_spread = false;
        bits = other.bits;
    } else if (takes_some && (!is_uniform || !other.is_uniform || bits[0] != other.bits[0])) {
        separate();
        for_each_lane(lanes, [&](unsigned lane) { bits[lane] = other.at(lane); });
    }
    const auto mix = [&](Lanes own, Lanes others) { return (own & ~lanes) | (others & lanes); };
    known = mix(known, other.known);
    unknown = mix(unknown, other.unknown);
    tainted = mix(tainted, other.tainted);
    wrapped = mix(wrap == other.wrap || other.wrapped == 0 ? wrapped : 0, other.wrapped);
    if (other.wrapped != 0) wrap = other.wrap;
}

void Value::unify(Lanes lanes, Bits mask) {
    if (is_uniform || lanes == 0 || (lanes & ~known) != 0) return;
    const auto first = bits[first_of(lanes)];
    Bits differences = 0;
    if (lanes == all_lanes) {
        for (const auto each : bits) differences |= each ^ first;
    } else {
        for_each_lane(lanes, [&](unsigned lane) { differences |= bits[lane] ^ first; });
    }
    if ((differences & mask) != 0) return;
    is_uniform = true;
    is_spread = false;
    bits[0] = first;
}

Lanes Value::truth() const {
    if (is_uniform) return (bits[0] & 1) != 0 ? all_lanes : 0;
    Lanes lanes = 0;
    for (unsigned lane = warp_size; lane-- > 0;) lanes = lanes << 1 | static_cast<Lanes>(bits[lane] & 1);
    return lanes;
}

}  // namespace launchcheck::ptx
