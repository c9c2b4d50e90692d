"""What a spec states is honoured."""

import pytest

import metaopt


@pytest.mark.parametrize(
    ("spec", "size"),
    [
        ("de + pso(population=20)", 20),
        ("abandon + cs_yang", 25),
        ("pso(population=9) + cs_yang(population=9)", 9),
        ("cmaes + abandon", 10),
        ("cmaes + shade", 180),
        ("levy", 50),
        ("de + shrink", 50),
        ("lbfgs", 1),
        ("lbfgs + coordinate + shrink", 1),
        ("velocity + lbfgs", 50),
    ],
)
def test_the_population(spec, size):
    assert len(metaopt.Optimizer([(0, 1)] * 10, spec).ask()) == size


@pytest.mark.parametrize(
    ("spec", "nfev"),
    [
        ("pso(share=0.1) >> cs(share=0.1)", 200),
        ("pso(share=0.1) >> cs", 1000),
        ("pso(share=0.7) >> cs(share=0.2) >> de(share=0.1)", 1000),
        ("part(pso(share=0.2) >> cs(share=0.2), evals=500)", 200),
    ],
)
def test_shares(spec, nfev):
    assert metaopt.solve("sphere", spec, max_evals=1000, seed=1).nfev == nfev


def test_a_parts_patience_is_not_lost_to_the_default_of_a_restart():
    def run(spec):
        return metaopt.minimize(lambda x: round(x[0], 1), [(0, 1)] * 2, spec, max_evals=900, population=3, seed=1).nit

    assert run("part(restart(pso), patience=2)") == run("restart(pso, patience=2)") != run("restart(pso)")
