"""Strategies that run inside a stage: on its members (`Guest`), or on their own (`Lodger`, `Island`)."""

from metaopt.engine.children.guest import Guest
from metaopt.engine.children.island import Island
from metaopt.engine.children.lodger import Lodger
from metaopt.engine.cycle import Cycle
from metaopt.strategy.algebra import Layered, Operator, Stages, Strategy
from metaopt.strategy.child import Child
from metaopt.strategy.run import Run


def add_child(host: Cycle, run: Run, strategy: Strategy) -> Child:
    side_by_side = any(stage.side_by_side for stage, own in host.stages if own is run)
    kind = Island if side_by_side else Guest if isinstance(strategy, Operator | Layered | Stages) else Lodger
    child = kind(host, run, strategy)
    run.children.append(child)
    return child
