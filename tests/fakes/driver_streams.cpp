// The fake driver's streams, captures and events.

#include <bit>
#include <csignal>
#include <utility>
#include <vector>

#include "gpu.h"

using fake::give;

namespace {

std::deque<CUstream_st> streams;
std::vector<CUstream> capturing;
std::vector<CUstream> destroyed;  // The last of them is the next to be handed out.
thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

}  // namespace

CUresult fake::invalidate(CUstream stream, CUresult error) {
    if (error != CUDA_SUCCESS && is_own_stream(stream) && stream->capture) stream->invalidated = true;
    return error;
}

CUresult fake::check_stream(CUstream stream) {
    if (const auto result = check_process(); result != CUDA_SUCCESS) return result;
    if (is_own_stream(stream)) {
        if (stream->destroyed || stream->context->destroyed) std::raise(SIGSEGV);
        return stream->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : sticky_error;
    }
    if (!current_context) return CUDA_ERROR_INVALID_CONTEXT;
    if (current_context->destroyed) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    for (auto* each : capturing) {
        if (each->blocking && stream != CU_STREAM_PER_THREAD)
            return invalidate(each, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
    return sticky_error;
}

CUresult fake::check_unsafe_call() {
    if (capturing.empty() || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return check_process();
    return invalidate(capturing.back(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    if (destroyed.empty()) destroyed.push_back(&streams.emplace_back());
    *stream = destroyed.back();
    destroyed.pop_back();
    return give(*stream, CUstream_st{fake::current_context, flags != CU_STREAM_NON_BLOCKING});
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    destroyed.push_back(stream);
    return give(&stream->destroyed, true);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) { return give(context, stream->context); }

CUresult cuStreamSynchronize(CUstream stream) {
    if (const auto result = fake::check_stream(stream); result != CUDA_SUCCESS) return result;
    return fake::is_own_stream(stream) && stream->capture
               ? fake::invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
               : fake::wait_for_gpu();
}

CUresult cuStreamQuery(CUstream stream) { return fake::is_busy() ? CUDA_ERROR_NOT_READY : cuStreamSynchronize(stream); }

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback /*callback*/, void* /*data*/, unsigned /*flags*/) {
    return cuStreamSynchronize(stream);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
    function(data);
    return fake::check_stream(stream);
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr /*address*/, cuuint32_t /*value*/, unsigned /*flags*/) {
    return fake::check_stream(stream);
}

CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned /*flags*/) {
    const auto result = fake::check_stream(stream);
    return result == CUDA_SUCCESS ? fake::submit(stream, {.written = std::bit_cast<unsigned*>(address), .value = value})
                                  : result;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode /*mode*/) {
    static cuuint64_t captures = 0;
    capturing.push_back(stream);
    stream->capture_id = ++captures;
    stream->last_node = nullptr;
    return give(&stream->capture, new CUgraph_st);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
    std::erase(capturing, stream);
    give(graph, stream->capture);
    for (auto& each : streams) {
        if (each.capture == *graph) each.capture = nullptr;
    }
    if (!std::exchange(stream->invalidated, false)) return CUDA_SUCCESS;
    delete std::exchange(*graph, nullptr);
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
    if (!fake::is_own_stream(stream) || !stream->capture) return give(status, CU_STREAM_CAPTURE_STATUS_NONE);
    return give(status, stream->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* /*graph*/,
                                   const CUgraphNode** nodes, size_t* count) {
    give(id, stream->capture_id);
    give(nodes, &stream->last_node);
    give(count, stream->last_node ? 1 : 0);
    return cuStreamIsCapturing(stream, status);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    return give(mode, std::exchange(thread_mode, *mode));
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) { return give(event, new CUevent_st); }

// A stream that waits for a captured event joins the capture.
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
    if (!fake::is_own_stream(event->stream) || !event->stream->capture) return fake::check_stream(stream);
    stream->capture_id = event->stream->capture_id;
    return give(&stream->capture, event->stream->capture);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    *event = {stream};
    if (fake::is_own_stream(stream) && stream->capture) return CUDA_SUCCESS;
    return cuStreamWriteValue32_v2(stream, std::bit_cast<CUdeviceptr>(&event->reached), 1, 0);
}

CUresult cuEventSynchronize(CUevent event) { return event->reached != 0 ? fake::sticky_error : fake::wait_for_gpu(); }
CUresult cuEventQuery(CUevent event) { return cuEventSynchronize(event); }

CUresult cuEventElapsedTime_v2(float* time, CUevent /*start*/, CUevent end) {
    return *time = 0, cuEventSynchronize(end);
}

}  // extern "C"
