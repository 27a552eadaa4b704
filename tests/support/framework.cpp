// Boost.Test itself, built from its headers, since some machines have those and no compiled library.

#define BOOST_TEST_NO_MAIN
#include <boost/test/included/unit_test.hpp>
