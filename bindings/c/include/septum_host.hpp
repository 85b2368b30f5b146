// Runs septum's workflows from a program in C++17 or later: septum_host.h with owners, spans, exceptions
// and futures. That header says what each call does.
#ifndef SEPTUM_HOST_HPP
#define SEPTUM_HOST_HPP

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <future>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "septum_host.h"

namespace septum {

// What a call throws if it fails.
class Error : public std::runtime_error {
public:
    Error(SeptumStatus status, const char *message) : std::runtime_error(message), status_(status) {}

    SeptumStatus status() const noexcept { return status_; }

private:
    SeptumStatus status_;
};

namespace detail {

inline void check(SeptumStatus status) {
    if (status != SEPTUM_OK) throw Error(status, septum_last_error());
}

template <auto release>
struct Releaser {
    template <class Handle>
    void operator()(Handle *handle) const noexcept {
        release(handle);
    }
};

template <class Handle, auto release>
using Owner = std::unique_ptr<Handle, Releaser<release>>;

}  // namespace detail

// The SeptumType of the number type T.
template <class T>
constexpr SeptumType type_of() {
    static_assert(std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8,
                  "a column has integers of up to 64 bits, floats or doubles");
    constexpr bool is_signed = std::is_signed_v<T>;
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? SEPTUM_F32 : SEPTUM_F64;
    if (sizeof(T) == 1) return is_signed ? SEPTUM_I8 : SEPTUM_U8;
    if (sizeof(T) == 2) return is_signed ? SEPTUM_I16 : SEPTUM_U16;
    if (sizeof(T) == 4) return is_signed ? SEPTUM_I32 : SEPTUM_U32;
    return is_signed ? SEPTUM_I64 : SEPTUM_U64;
}

// Numbers on the host that something else owns. It converts to a std::span.
template <class T>
class Span {
public:
    Span(const T *data, std::size_t size) noexcept : data_(data), size_(size) {}

    const T *data() const noexcept { return data_; }
    std::size_t size() const noexcept { return size_; }
    bool empty() const noexcept { return size_ == 0; }
    const T *begin() const noexcept { return data_; }
    const T *end() const noexcept { return data_ + size_; }
    const T &operator[](std::size_t index) const noexcept { return data_[index]; }

private:
    const T *data_;
    std::size_t size_;
};

// Numbers on the device that something else owns.
template <class T>
struct DeviceSpan {
    std::uint64_t handle = 0;
    std::size_t offset_bytes = 0;
    std::size_t size = 0;

    DeviceSpan() = default;
    // At a device pointer.
    DeviceSpan(const T *pointer, std::size_t rows)
        : handle(reinterpret_cast<std::uintptr_t>(pointer)), size(rows) {}
    // In a cl_mem.
    DeviceSpan(const void *buffer, std::size_t offset, std::size_t rows)
        : handle(reinterpret_cast<std::uintptr_t>(buffer)), offset_bytes(offset), size(rows) {}

    // The device pointer. OpenCL has none.
    const T *data() const noexcept { return reinterpret_cast<const T *>(handle + offset_bytes); }
};

// A table of constants that many events share. They keep it as long as they need it.
class Conditions {
public:
    Conditions() {
        SeptumConditions *handle = nullptr;
        detail::check(septum_conditions_new(&handle));
        handle_.reset(handle);
    }

    // Of a table file.
    explicit Conditions(const std::string &path) {
        SeptumConditions *handle = nullptr;
        detail::check(septum_conditions_open(path.c_str(), &handle));
        handle_.reset(handle);
    }

    // Copies a vector, an array or a span.
    template <class Range>
    Conditions &column(const std::string &name, const Range &values) & {
        constexpr SeptumType type = type_of<std::decay_t<decltype(*std::data(values))>>();
        detail::check(
            septum_conditions_column(get(), name.c_str(), type, std::data(values), std::size(values)));
        return *this;
    }

    template <class Range>
    Conditions column(const std::string &name, const Range &values) && {
        return std::move(column(name, values));
    }

    Conditions &arrow(const ArrowSchema &schema, ArrowArray &array) {
        detail::check(septum_conditions_arrow(get(), &schema, &array));
        return *this;
    }

    SeptumConditions *get() const noexcept { return handle_.get(); }

private:
    detail::Owner<SeptumConditions, septum_conditions_free> handle_;
};

// The tables, conditions and parameters of one run.
class Event {
public:
    Event() {
        SeptumEvent *handle = nullptr;
        detail::check(septum_event_new(&handle));
        handle_.reset(handle);
    }

    // Borrows a vector, an array or a span until the run has ended. The event keeps its address and its
    // size of this moment, so call this again after a vector has been filled or resized.
    template <class Range>
    Event &column(const std::string &table, const std::string &name, const Range &values) {
        constexpr SeptumType type = type_of<std::decay_t<decltype(*std::data(values))>>();
        detail::check(septum_event_column(get(), table.c_str(), name.c_str(), type, std::data(values),
                                          std::size(values)));
        return *this;
    }

    // A temporary container would be gone before the run.
    template <class T, class Allocator>
    Event &column(const std::string &, const std::string &, const std::vector<T, Allocator> &&) = delete;
    template <class T, std::size_t size>
    Event &column(const std::string &, const std::string &, const std::array<T, size> &&) = delete;
    template <class T>
    Event &column(const std::string &, const std::string &, const std::initializer_list<T> &&) = delete;

    template <class T>
    Event &column(const std::string &table, const std::string &name, const DeviceSpan<T> &values) {
        detail::check(septum_event_device_column(get(), table.c_str(), name.c_str(), type_of<T>(),
                                                 values.handle, values.offset_bytes, values.size));
        return *this;
    }

    Event &arrow(const std::string &table, const ArrowSchema &schema, ArrowArray &array) {
        detail::check(septum_event_arrow(get(), table.c_str(), &schema, &array));
        return *this;
    }

    Event &conditions(const std::string &table, const Conditions &shared) {
        detail::check(septum_event_conditions(get(), table.c_str(), shared.get()));
        return *this;
    }

    Event &parameter(const std::string &name, const std::string &value) {
        detail::check(septum_event_parameter(get(), name.c_str(), value.c_str()));
        return *this;
    }

    // '5' would be taken for the number 53.
    Event &parameter(const std::string &, char) = delete;

    // Expressions compute in doubles, so 0.1f must not reach them as 0.1.
    Event &parameter(const std::string &name, float value) {
        return parameter(name, static_cast<double>(value));
    }

    // A number keeps its exact value, whatever the locale.
    template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
    Event &parameter(const std::string &name, T value) {
        if constexpr (std::is_same_v<T, bool>) {
            return parameter(name, value ? "true" : "false");
        } else {
            char digits[64];
            char *end = std::to_chars(std::begin(digits), std::end(digits), value).ptr;
            return parameter(name, std::string(digits, end));
        }
    }

    // A cudaStream_t or a cl_command_queue, whose work writes the device columns.
    Event &stream(const void *native) {
        detail::check(septum_event_stream(get(), reinterpret_cast<std::uintptr_t>(native)));
        return *this;
    }

    Event &outputs_on_device() {
        detail::check(septum_event_outputs_on_device(get()));
        return *this;
    }

    SeptumEvent *get() const noexcept { return handle_.get(); }

private:
    detail::Owner<SeptumEvent, septum_event_free> handle_;
};

// The output tables of a run. Its spans live as long as it does, so a temporary one gives none.
class Result {
public:
    explicit Result(SeptumResult *handle) noexcept : handle_(handle) {}

    template <class T>
    Span<T> column(const std::string &table, const std::string &name) const & {
        const void *values = nullptr;
        std::size_t size = 0;
        detail::check(
            septum_result_column(get(), table.c_str(), name.c_str(), type_of<T>(), &values, &size));
        return {static_cast<const T *>(values), size};
    }

    template <class T>
    Span<T> column(const std::string &, const std::string &) const && = delete;

    template <class T>
    DeviceSpan<T> device_column(const std::string &table, const std::string &name) const & {
        DeviceSpan<T> span;
        detail::check(septum_result_device_column(get(), table.c_str(), name.c_str(), type_of<T>(),
                                                  &span.handle, &span.offset_bytes, &span.size));
        return span;
    }

    template <class T>
    DeviceSpan<T> device_column(const std::string &, const std::string &) const && = delete;

    std::size_t rows(const std::string &table) const {
        std::size_t count = 0;
        detail::check(septum_result_rows(get(), table.c_str(), &count));
        return count;
    }

    void arrow(const std::string &table, ArrowSchema &schema, ArrowArray &array) const {
        detail::check(septum_result_arrow(get(), table.c_str(), &schema, &array));
    }

    SeptumResult *get() const noexcept { return handle_.get(); }

private:
    detail::Owner<SeptumResult, septum_result_free> handle_;
};

// A workflow on a device, for any number of threads. Its destructor waits for submitted runs.
class Engine {
public:
    explicit Engine(const std::string &workflow, const std::string &config = "") {
        SeptumEngine *handle = nullptr;
        detail::check(septum_engine_open(workflow.c_str(), config.c_str(), &handle));
        handle_.reset(handle);
    }

    Result run(const Event &event) const {
        SeptumResult *result = nullptr;
        detail::check(septum_run(get(), event.get(), &result));
        return Result(result);
    }

    // The event's columns are borrowed until the future is ready, even if it is dropped.
    [[nodiscard]] std::future<Result> submit(const Event &event) const {
        auto promise = std::make_unique<std::promise<Result>>();
        std::future<Result> future = promise->get_future();
        detail::check(septum_submit(get(), event.get(), fulfil, promise.get()));
        static_cast<void>(promise.release());
        return future;
    }

    // Calls `on_end` on one of septum's threads, with a std::future<Result> that is ready. If it throws,
    // the program ends.
    template <class Function>
    void submit(const Event &event, Function on_end) const {
        auto function = std::make_unique<Function>(std::move(on_end));
        detail::check(septum_submit(get(), event.get(), call<Function>, function.get()));
        static_cast<void>(function.release());
    }

    std::string backend() const {
        const char *name = septum_engine_backend(get());
        return name ? name : "";
    }

    // A cudaStream_t or a cl_command_queue of the engine's device.
    void *stream() const {
        std::uint64_t native = 0;
        detail::check(septum_engine_stream(get(), &native));
        return reinterpret_cast<void *>(native);
    }

    SeptumEngine *get() const noexcept { return handle_.get(); }

private:
    static void settle(std::promise<Result> &promise, SeptumStatus status, SeptumResult *result) {
        if (status == SEPTUM_OK) {
            promise.set_value(Result(result));
        } else {
            promise.set_exception(std::make_exception_ptr(Error(status, septum_last_error())));
        }
    }

    static void fulfil(void *user, SeptumStatus status, SeptumResult *result) noexcept {
        std::unique_ptr<std::promise<Result>> promise(static_cast<std::promise<Result> *>(user));
        settle(*promise, status, result);
    }

    template <class Function>
    static void call(void *user, SeptumStatus status, SeptumResult *result) noexcept {
        std::unique_ptr<Function> function(static_cast<Function *>(user));
        std::promise<Result> promise;
        settle(promise, status, result);
        (*function)(promise.get_future());
    }

    detail::Owner<SeptumEngine, septum_engine_free> handle_;
};

}  // namespace septum

#endif
