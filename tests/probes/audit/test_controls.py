import numpy as np

from probes.audit.arrays import representation_findings
from probes.audit.methods.controls import FAILS_CONTROL
from probes.audit.resampling import Resampler

FORGET = np.arange(80) < 40


def findings(base, retrained):
    finals = {"base": base, "unlearned": base, "retrained": retrained}
    layers = {role: each[:, None] for role, each in finals.items()}
    return representation_findings(layers, finals, range(80), Resampler(range(80), FORGET), controlled=True)


def test_a_method_that_cannot_tell_the_base_from_the_retrained_model_shows_no_figure():
    noise = np.random.default_rng(0).normal(size=(80, 12))
    found = findings(noise, noise)
    assert found["ruler"].left_out["m4"] == found["mirage"].left_out["probe_recovery"] == FAILS_CONTROL
    assert "m4" not in found["ruler"].figures and "m2" in found["ruler"].figures
    assert not {"probe_accuracy", "probe_recovery"} & {*found["mirage"].figures, *found["mirage"].by_layer}


def test_one_that_can_keeps_its_figure():
    noise = np.random.default_rng(0).normal(size=(80, 12))
    apart, beside_retained = noise + 3 * FORGET[:, None], np.vstack([noise[40:] + 0.1 * noise[:40], noise[40:]])
    assert findings(apart, noise)["mirage"].figures["probe_recovery"]["unlearned"].low > 0.2
    assert findings(beside_retained, noise)["ruler"].figures["m4"]["unlearned"].value > 0.9
