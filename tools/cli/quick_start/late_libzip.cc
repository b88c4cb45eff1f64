// Loads libzip when an archive is first read. It has no archive to link, and brings all of OpenSSL
// with it. If formats/ calls a function that is not here, the library is linked as usual.
#include <dlfcn.h>
#include <zip.h>

#include <stdexcept>
#include <string>

namespace {

template <auto& kFunction>
auto Loaded(const char* name) {
  static void* const library = dlopen(BITTRUE_LIBZIP, RTLD_LAZY);
  static void* const address = library == nullptr ? nullptr : dlsym(library, name);
  // No bittrue::Error, which a reader could take for damage to the file and pass over.
  if (address == nullptr)
    throw std::runtime_error(std::string("cannot load ") + name + " from " BITTRUE_LIBZIP);
  return reinterpret_cast<decltype(&kFunction)>(address);
}

}  // namespace

#define LOADED(function) Loaded<function>(#function)

// NOLINTBEGIN(readability-identifier-naming): the names are libzip's.
zip_source_t* zip_source_buffer_create(const void* data, zip_uint64_t size, int frees,
                                       zip_error_t* error) {
  return LOADED(zip_source_buffer_create)(data, size, frees, error);
}

void zip_source_free(zip_source_t* source) { LOADED(zip_source_free)(source); }

zip_t* zip_open_from_source(zip_source_t* source, int flags, zip_error_t* error) {
  return LOADED(zip_open_from_source)(source, flags, error);
}

void zip_discard(zip_t* archive) { LOADED(zip_discard)(archive); }

zip_int64_t zip_get_num_entries(zip_t* archive, zip_flags_t flags) {
  return LOADED(zip_get_num_entries)(archive, flags);
}

int zip_stat_index(zip_t* archive, zip_uint64_t index, zip_flags_t flags, zip_stat_t* entry) {
  return LOADED(zip_stat_index)(archive, index, flags, entry);
}

zip_file_t* zip_fopen_index(zip_t* archive, zip_uint64_t index, zip_flags_t flags) {
  return LOADED(zip_fopen_index)(archive, index, flags);
}

zip_int64_t zip_fread(zip_file_t* member, void* data, zip_uint64_t size) {
  return LOADED(zip_fread)(member, data, size);
}

int zip_fclose(zip_file_t* member) { return LOADED(zip_fclose)(member); }
// NOLINTEND(readability-identifier-naming)
