import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mglab.drivers.scpi.awg import encode
from mglab.drivers.scpi.instrument import agrees, as_number
from mglab.drivers.scpi.sdg2000x import SOCKET_PEAK, SOCKET_TOP

FRACTIONS = st.lists(st.floats(-1, 1), min_size=1, max_size=6)
DACS = [
    ((-32767, 32767), 1e-4, None, 10),
    ((0, 16383), 1e-4, None, 10),
    ((-32768, 32767), 1e-3, None, 10),
    ((-32768, 32767), 1e-3, SOCKET_TOP, SOCKET_PEAK),
]


@settings(max_examples=300)
@given(FRACTIONS, st.floats(-1, 1), st.sampled_from([1, 0.1, 1e-3, 1e-5]), st.sampled_from(DACS))
@example([-1.0, 1.0], 0.0, 1, DACS[3])
@example([0.8125, 1.0], 0.0, 1, DACS[0])
@example([0.99, 1.0], 0.0, 1, DACS[0])
def test_codes_give_back_the_volts_at_levels_the_instrument_takes(fractions, centre, spread, dac):
    (first, last), step, top, peak = dac
    volts = (centre * (1 - spread) + np.array(fractions) * spread) * peak
    waveform = encode(volts, (first, last), step, top)
    played = waveform.offset + waveform.amplitude * ((waveform.codes - first) / (last - first) - 0.5)
    assert np.abs(played - volts).max() <= 0.51 * waveform.amplitude / (last - first)
    assert first <= waveform.codes.min() <= waveform.codes.max() <= (top or last)
    assert abs(waveform.offset) + waveform.amplitude / 2 <= 10 + 1e-9
    assert 0.002 <= waveform.amplitude <= np.ptp(volts) * (1.87 if top else 1.002) + 0.006
    assert all(float(f"{level:.4g}") == level for level in (waveform.amplitude, waveform.offset))


@given(st.floats(-1e30, 1e30).filter(lambda x: abs(x) > 1e-30), st.sampled_from(["+.15E", ".6e", ".10g"]))
def test_numbers_are_read_in_each_makers_style(value, style):
    for unit in ("", "V", "Sa/s", "S"):
        assert agrees(format(value, style) + unit, value)
    assert not agrees(format(value * 1.01 + 1e-9 * np.sign(value), style), value)


@given(st.text(max_size=12))
def test_any_reply_is_a_finite_number_or_none(reply):
    assert not np.isinf(as_number(reply))
