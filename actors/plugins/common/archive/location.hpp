#pragma once

#include "actors/io/object_store/object_store.hpp"

/// The options that say where an archive is, which its forwarder and its fetcher share.
namespace weir::archive {

/// Those options, with `own` after the two that are required.
std::vector<Option> options_with(const std::vector<Option>& own);
Result<> check_location(const Setting& options);

/// The stream's directory: an absolute path, or a URL without credentials.
std::string location_of(const Setting& options);
ObjectStore::Opener opener_of(const Setting& options, Reactor* reactor);

}  // namespace weir::archive
