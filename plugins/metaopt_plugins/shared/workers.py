from metaopt import Brief, Part, Strategy


def with_a_member_for_each_worker(stage: Strategy, brief: Brief) -> Strategy:
    """The stage, with a population of `parallel` if it wishes for a smaller one."""
    is_too_small = (stage.population_size(brief.dim) or 0) < brief.parallel
    return Part(stage, population=brief.parallel) if is_too_small else stage
