#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

// The nanoseconds that one of `count` calls takes.
template <class Call>
double time_each(int count, Call call) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; ++i) call(i);
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / count;
}

inline double percentile(std::vector<double> values, std::size_t percent) {
    std::sort(values.begin(), values.end());
    return values[values.size() * percent / 100];
}

inline double median(const std::vector<double>& values) { return percentile(values, 50); }
