// A fake CUPTI with one subscriber, for the fake runtimes' calls.

#include "runtime_tracing.h"

extern "C" {

extern fake::RuntimeTracing fake_runtime_tracing;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback, void* user) {
    if (fake_runtime_tracing.callback) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    fake_runtime_tracing = {callback, user};
    *subscriber = reinterpret_cast<CUpti_SubscriberHandle>(&fake_runtime_tracing);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*subscriber*/) {
    fake_runtime_tracing = {};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle /*subscriber*/, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) fake_runtime_tracing.enabled.set(id, enable != 0);
    return CUPTI_SUCCESS;
}

}  // extern "C"
