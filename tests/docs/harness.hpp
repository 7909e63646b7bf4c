// harness.hpp: what the manual's C++ may take for granted, and the checks of its claims.
#pragma once

#include <chrono>
#include <fstream>
#include <future>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include <statekit/formats.hpp>
#include <statekit/python.hpp>
#include <statekit/statekit.hpp>

namespace py = pybind11;
namespace sk = statekit;

void define_pages(py::module_& m);
PYBIND11_MODULE(docs_pages, m) { define_pages(m); }

// The modules that pages define are all made by this one.
#undef PYBIND11_MODULE
#define PYBIND11_MODULE(name, variable, ...) void module_##name(py::module_& variable)

namespace docs {

inline void add_module(const char* name, void (*define)(py::module_&)) {
  auto module = py::reinterpret_borrow<py::module_>(PyImport_AddModule(name));
  define(module);
}

[[noreturn]] inline void fail(const std::string& where, const std::string& expected,
                              const std::string& found) {
  throw std::logic_error(where + ": expected " + expected + ", found " + found);
}

template <class T>
void expect(const T& result, const std::string& expected, const std::string& where) {
  std::string found;
  if constexpr (std::is_same_v<T, bool>) {
    found = result ? "true" : "false";
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    found = result;
  } else {
    found = sk::repr(result);
  }
  if (found != expected) fail(where, expected, found);
}

template <class Error, class Action>
void expect_error(Action action, const std::string& text, const std::string& where) {
  std::string found = "no error";
  try {
    action();
  } catch (const Error& error) {
    found = error.what();
    if (found.find(text) != std::string::npos) return;
  }
  fail(where, "an error that says '" + text + "'", found);
}

}  // namespace docs
