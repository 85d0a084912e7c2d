"""Every size and budget. Read them at use, as `limits.NAME`:
tests shrink them to reach the paths of large data."""

# Limits that docs/input.md states
MAX_COLUMNS = 5000
MAX_WIDE_COLUMNS = 100_000  # for penalties and least-squares searches
MAX_WIDE_CELLS = 100_000_000  # their rows x columns, past MAX_COLUMNS
MAX_LEVELS = 2000
MAX_ELIMINATED_LEVELS = 100_000  # of one factor that is in no interaction
MAX_POWER = 30
MAX_DEPTH = 50  # of a term's nesting
MAX_LINE_BYTES = 16_000_000
MAX_PLATE_BYTES = 16_000_000  # of a file that is read as grids
MAX_JOINED_ROWS = 10_000_000
MAX_JOINED_LEVELS = 2_000_000  # of one of its keys, at half a kilobyte each
MAX_CELLS = 260_000_000  # groups x folds x columns²: 2 GB, or twice that where digits are at risk
MAX_CROSSED_CELLS = 50_000_000  # levels of the largest random factor x those of the others
# Rows x columns of a scatter in time or by the mean; levels x columns² of one by level.
MAX_PATTERN_CELLS = 50_000_000
MAX_CLUSTER_WORK = 2 * 10**10  # columns² x rows, counting no more rows of a cluster than there are columns
MAX_CURVE_LEVELS = 500  # of the factor beside a curve
MAX_CORRELATED = 1000  # columns
MAX_COMPARED = 200  # levels
MAX_GRID_ROWS = 1_000_000  # of --at, or that --compare averages
MAX_SETTINGS = 200_000  # distinct rows of predictors that the lack-of-fit test keeps track of
UNASKED_ALARM = 0.01  # the p-value below which a check that nobody asked for gives a notice
FEW_ROWS = 10_000  # so few are kept in any case, for checks that nobody asked for
CHECKED_GROUPS = 20  # of --by: with more, one in a hundred would soon be a false alarm in every run
DRAWN_GROUPS = 36  # of --by, unless they are the wells of a plate
MAX_WELLS = 1536
CHECKED_COLUMNS = 100  # coefficients, past which the scatter and unused labels are not checked unasked

# Sizes that change the time and the memory, but no answer
HEAD_BYTES = 1 << 18  # a file within this size is read sooner than pyarrow is imported
CHUNK_BYTES = 1 << 21
CROWDED_ROWS = 2000  # a chunk with more rows that may be summaries is read in parts
MANY_GAPS = 50  # blank rows in a chunk, past which its rows are screened before any is judged
MANY_LEVELS = 100  # new ones in a block, past which those that are plain numbers are coded together
RANDOM_BLOCK = 8  # about how many outer levels of nested random factors are solved together
LARGE_FACTOR = 300  # levels past which it is eliminated
BLOCK_CELLS = 1 << 18  # a block's matrix stays in the processor's cache
SLICE_CELLS = 1 << 21  # values that prediction works on at a time
MEMORY_BUDGET = 112 << 20  # bytes of parsed rows; the rest go to a temporary file
WAVE_CELLS = 6 << 20  # values that are in memory and sorted by group at one time
BATCH_CELLS = 400_000  # of the subset search's nodes
CHEAP_WORK = 1_000_000  # rows x columns² below which exact sums cost too little to think about
SEARCH_ROWS = 2000  # a curve's starts are tried on so many rows, and the best is then refined on all
CURVE_WIDTH = 2  # the values that a row counts for in a batch of curves, whose slow ones set its pace
FEW_GROUPS = 20  # these are fitted singly, which always keeps every digit
MAX_STREAMED_TERMS = 600  # wider than this, a chunk of text has too few rows to be summed alone
