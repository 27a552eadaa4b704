// Usage: PROGRAM FILE. The file holds two handles. This copies 256 bytes from the first block to the second.

#include <array>
#include <cstdio>
#include <fstream>

#include <gantry/alloc.hpp>

int main(int argc, char** argv) try {
  using namespace gantry;
  std::array<ipc_handle_t, 2> handles{};
  if (argc != 2 || !std::ifstream(argv[1]).read(reinterpret_cast<char*>(handles.data()), sizeof(handles)))
    return 2;
  caching_context_t context;
  const std::array blocks{open_block(handles[0]), open_block(handles[1])};
  copy(static_cast<char*>(blocks[1].get()), static_cast<const char*>(blocks[0].get()), 256, context);
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
