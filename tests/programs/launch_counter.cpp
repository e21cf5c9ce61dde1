// Counts launches as CUPTI's driver callbacks see them, for a Python workload to load.

#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>

#include <atomic>
#include <initializer_list>

namespace {

std::atomic<int> launches;

void count(void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/, const void* data) {
    if (static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_ENTER) ++launches;
}

}  // namespace

extern "C" int start_counting() {
    CUpti_SubscriberHandle subscriber = nullptr;
    int result = cuptiSubscribe(&subscriber, count, nullptr);
    for (const auto id :
         {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz}) {
        result |= cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
    return result;
}

extern "C" int counted_launches() { return launches; }
