#include "reference/formats.hpp"
