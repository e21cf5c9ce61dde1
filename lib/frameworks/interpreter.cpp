#include "frameworks/interpreter.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <utility>

#include "callsite/python_stack.h"
#include "embedded_scripts.h"

// glibc still has the older form of pthread_cleanup_push, which needs no unwinder.
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer* buffer, void (*handler)(void*), void* argument);
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer* buffer, int runs);

namespace launchcheck {
namespace {

using Object = PythonObject*;

// None of the code here may have a destructor to run: see `with_gil`.
class Session {
public:
    explicit Session(const Interpreter& python) : python_{python} {}

    template <class Result = Object, class... Arguments>
    Result call(std::string_view name, Arguments... arguments) const {
        return python_.module.function<Result(Arguments...)>(name)(arguments...);
    }

    // Each script has a namespace of its own, which is in no list of modules.
    Object run(const char* source, const char* name) const {
        constexpr int as_file = 257;
        auto* const code = call("Py_CompileString", source, name, as_file);
        // An audit hook may forbid that. The program compiled nothing, so the error is not for it.
        if (!code &&
            call<int>("PyErr_ExceptionMatches", *static_cast<Object*>(python_.module.symbol("PyExc_Exception"))) != 0)
            call<void>("PyErr_Clear");
        auto* const globals = code ? python_.module.function<Object(const char*, ...)>("Py_BuildValue")(
                                         "{sOss}", "__builtins__", call("PyEval_GetBuiltins"), "__name__", name)
                                   : nullptr;
        return globals && call("PyEval_EvalCode", code, globals, globals) ? globals : nullptr;
    }

    // The GIL guards `loaded`. If two threads both load the scripts, either's copy will do.
    Object main_script() const {
        static constinit Object loaded = nullptr;
        if (loaded) return loaded;
        auto* const main = run(scripts::launch, "<launchcheck launch>");
        for (const auto& [name, source] : {std::pair{"<launchcheck triton>", scripts::read_triton},
                                           {"<launchcheck cupy>", scripts::read_cupy},
                                           {"<launchcheck numba>", scripts::read_numba}}) {
            auto* const reader = main ? run(source, name) : nullptr;
            if (!reader ||
                call<int>("PyDict_SetItemString", call("PyDict_GetItemString", main, "READERS"), name, reader) != 0)
                return nullptr;
        }
        return loaded = main;
    }

    // The scripts catch their own errors. So this one is the program's, such as KeyboardInterrupt, and it gets it back.
    void pass_on_exception() const {
        static constinit std::array<Object, 3> exception{};
        call<void>("PyErr_Fetch", &exception[0], &exception[1], &exception[2]);
        if (syscall(SYS_gettid) != getpid()) return;  // Signals' handlers and pending calls run on the main thread.
        int (*const raise)(void*) = [](void* /*argument*/) {
            Session{*Interpreter::find()}.call<void>("PyErr_Restore", exception[0], exception[1], exception[2]);
            return -1;
        };
        call<int>("Py_AddPendingCall", raise, nullptr);
    }

    // The answer is from malloc, and ends with a zero.
    char* answer(const char* function, const std::array<Object, 3>& arguments) const {
        if (call("PyErr_Occurred")) return nullptr;
        auto* const main = main_script();
        auto* const none = static_cast<Object>(python_.module.symbol("_Py_NoneStruct"));
        const auto given = [&](std::size_t index) { return arguments[index] ? arguments[index] : none; };
        auto* const result =
            main ? python_.module.function<Object(Object, const char*, ...)>("PyObject_CallFunction")(
                       call("PyDict_GetItemString", main, "ask"), "sOOO", function, given(0), given(1), given(2))
                 : nullptr;
        if (!result && call("PyErr_Occurred")) pass_on_exception();
        auto* const copy = result ? strdup(call<const char*>("PyBytes_AsString", result)) : nullptr;
        call<void>("Py_DecRef", result);
        return copy;
    }

private:
    const Interpreter& python_;
};

// An interpreter that is shutting down ends any other thread that wants the GIL, with pthread_exit. That cannot unwind
// our hooks. So the thread waits here for the end of the process, as it does by itself from Python 3.14 on.
[[gnu::noinline]] char* with_gil(const Session& session, const char* function, const std::array<Object, 3>& arguments) {
    _pthread_cleanup_buffer cleanup{};
    _pthread_cleanup_push(
        &cleanup,
        [](void* /*argument*/) {
            while (true) pause();
        },
        nullptr);
    const auto before = session.call<int>("PyGILState_Ensure");
    auto* const answer = session.answer(function, arguments);
    session.call<void>("PyGILState_Release", before);
    _pthread_cleanup_pop(&cleanup, 0);
    return answer;
}

}  // namespace

const Interpreter* Interpreter::find() {
    static constinit std::atomic<const Interpreter*> found;
    if (const auto* python = found.load() ? nullptr : Python::lasting()) found = new Interpreter{python->module()};
    return found;
}

std::optional<std::string> Interpreter::ask(const char* name, const std::array<PythonObject*, 3>& arguments) const {
    // The collector may run the program's own code in the middle of ours.
    static constinit thread_local bool is_asking = false;
    const Session session{*this};
    // PyGILState_Ensure knows only the main interpreter.
    const bool has_others =
        session.call<void*>("PyInterpreterState_Head") != session.call<void*>("PyInterpreterState_Main");
    if (session.call<int>("Py_IsInitialized") == 0 || has_others || std::exchange(is_asking, true)) return std::nullopt;
    const std::unique_ptr<char, decltype(&std::free)> answer{with_gil(session, name, arguments), std::free};
    is_asking = false;
    return answer && *answer != '\0' ? std::optional<std::string>{answer.get()} : std::nullopt;
}

}  // namespace launchcheck
