// Synchronisation: flags between pipes, the queues that set them, and flags between cores.
#pragma once

#include "ascendc/cross_core.h"
#include "ascendc/flags.h"
#include "ascendc/pipe.h"
#include "ascendc/queue.h"
#include "ascendc/scratch.h"
