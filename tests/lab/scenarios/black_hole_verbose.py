"""The same fault in the logs of daemons that say all they can."""

from scenarios import black_hole_node

CONFIG = black_hole_node.CONFIG + "ALL_DEBUG = D_FULLDEBUG D_CAT D_SUB_SECOND D_COMMAND\nMAX_DEFAULT_LOG = 10 Mb\n"
run = black_hole_node.run
