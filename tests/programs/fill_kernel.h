#pragma once

// fill(p, n) writes p[threadIdx.x] where threadIdx.x < n. With FILL_BOUND defined as 999, n is ignored. Either way the
// text has the same length, so two libraries that hold it have the same layout.
#ifndef FILL_BOUND
#define FILL_BOUND "%r2"
#endif

constexpr char fill_ptx[] = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry fill(.param .u64 p, .param .u32 n) {
    .reg .b32 %r<3>;
    .reg .b64 %d<4>;
    .reg .pred %p;
    ld.param.u64 %d1, [p];
    ld.param.u32 %r2, [n];
    mov.u32 %r1, %tid.x;
    setp.lt.u32 %p, %r1, )" FILL_BOUND R"(;
    mul.wide.u32 %d2, %r1, 4;
    add.u64 %d3, %d1, %d2;
    @%p st.global.u32 [%d3], %r1;
    ret;
})";
