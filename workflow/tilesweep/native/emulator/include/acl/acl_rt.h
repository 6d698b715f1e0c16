// The emulator declares all of its ACL in one header.
#pragma once

#include "acl/acl.h"
