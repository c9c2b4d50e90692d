import pytest

from metaopt import Linear, Part, UsageError, make_problem, parse_strategy
from metaopt_plugins.abandon import Abandon
from metaopt_plugins.discover import Discover
from metaopt_plugins.levy import Levy
from metaopt_plugins.velocity import Velocity


@pytest.mark.parametrize(
    ("spec", "built"),
    [
        (" pso +\n cs ", Velocity() + Levy() + Abandon()),
        ("velocity(w=linear(0.9, -0.4), c1=1.5, vmax=None)", Velocity(w=Linear(0.9, -0.4), c1=1.5, vmax=None)),
        ("levy(beta=linear(1, 1.9))", Levy(beta=Linear(1, 1.9))),
        ("cs(pa=0.25)", Levy() + Abandon(pa=0.25)),
        ("cs_yang + pso", Part(Levy(alpha=0.01) + Discover() + Velocity(), population=25)),
        ("pso + cs_yang", Part(Velocity() + Levy(alpha=0.01) + Discover(), population=25)),
        ("pso(share=0.3, population=9) >> cs", Part(Velocity(), 9, 0.3) >> Levy() + Abandon()),
        ("part(pso >> levy, evals=50) >> discover", Part(Velocity() >> Levy(), evals=50) >> Discover()),
        ("levy @ discover + pso", Levy() @ Discover() + Velocity()),
    ],
)
def test_specs_and_objects_translate_both_ways(spec, built):
    assert parse_strategy(spec) == built == parse_strategy(built.spec)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("psoc", "unknown strategy 'psoc' .did you mean 'psocs'"),
        ("PSO", "did you mean 'pso'"),
        ("levy(alfa=1)", "did you mean 'alpha'"),
        ("psocs(alfa=1)", "did you mean 'alpha'"),
        ("abandon(pa=1.5)", r"pa must be in \[0, 1\], got 1.5"),
        ("abandon(pa=linear(0.5, 2))", r"pa must be in \[0, 1\] throughout"),
        ("levy(beta=2)", r"beta must be in \[1, 2\), got 2"),
        ("levy(alpha='big')", "alpha must be above 0"),
        ("levy(alpha=1e999)", "alpha must be"),
        (f"levy(alpha={10**400})", "alpha must be"),
        ("levy(alpha=geometric(1, 0))", "above 0"),
        ("levy(alpha=linear(1))", r"linear takes \(start, end\)"),
        ("levy(alpha=1, alpha=2)", "once"),
        ("(pso >> cs) + levy", r"\+ joins stages only"),
        ("pso(share=0.7) >> cs(share=0.7)", "shares must add up to at most 1"),
        ("pso(population=9) + cs_yang", "has 9 members and .* has 25"),
        ("linear(1, 2)", "expected a strategy"),
        ("pso + 1", "expected a strategy"),
        ("pso +", "cannot read"),
        ("", "cannot read"),
        ("pso - cs", "cannot hold"),
        ("pso >> nelder-mead", "did you mean 'nelder_mead'"),
        ("__import__('os').getcwd()", "cannot hold"),
        ("pso+" * 500 + "pso", "at most 100 deep"),
        ("x" * 6000, "at most 5000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_specs(spec, message):
    with pytest.raises(UsageError, match=message):
        parse_strategy(spec)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("fnn_iris", "did you mean 'fnn-iris'"),
        ("fnn-iris(hiden=3)", "did you mean 'hidden'"),
        ("sphere(3)", "option=value"),
        ("sphere(dim=3", "cannot read"),
    ],
)
def test_bad_problem_specs(spec, message):
    with pytest.raises(UsageError, match=message):
        make_problem(spec)


def test_dim_cannot_be_given_two_ways():
    assert len(make_problem("sphere(dim=3)", dim=3).bounds) == 3
    with pytest.raises(UsageError, match="twice"):
        make_problem("sphere(dim=3)", dim=4)
