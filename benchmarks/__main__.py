"""Every benchmark that fits in memory: python -m benchmarks mnist.npz FASHION"""

import sys

from benchmarks import shapes, table1, verdicts, workflows
from benchmarks.harness import describe_machine, parse_arguments

arguments = parse_arguments(__doc__)
describe_machine()
sys.exit(max(part.main(arguments) for part in (shapes, workflows, verdicts, table1)))
