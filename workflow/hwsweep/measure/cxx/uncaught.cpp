// Linked into a C++ region's harness, so that an exception's text reaches the failed row.
// The library's own handler loses it where several threads throw at once.
#ifdef __cpp_exceptions
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <unistd.h>

namespace {

[[noreturn]] void report()
{
    static bool is_reporting;
    if (__atomic_test_and_set(&is_reporting, __ATOMIC_SEQ_CST))
        for (;;)
            pause();
    try {
        if (std::exception_ptr thrown = std::current_exception())
            std::rethrow_exception(thrown);
        std::fputs("\nstd::terminate was called\n", stderr);
    } catch (const std::exception &error) {
        std::fprintf(stderr, "\nuncaught exception: %.250s\n", error.what());
    } catch (const char *text) {
        std::fprintf(stderr, "\nuncaught exception: %.250s\n", text);
    } catch (...) {
        std::fputs("\nuncaught exception, which is no std::exception\n", stderr);
    }
    std::abort();
}

// Before the region's own static objects are made.
__attribute__((constructor(101))) void install()
{
    std::set_terminate(report);
}

} // namespace
#endif
