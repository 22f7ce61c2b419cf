"""The keys that limit the error of a result, in `ipu.toml` and `kernel.toml` alike."""

from ipu_lang.project.schema import number

LIMITS = {
    "rtol": number(0).doc("The error allowed, as a fraction of the expected value. Default 0."),
    "atol": number(0).doc("The absolute error allowed, on top of `rtol`. Default 0."),
    "ulps": number(0).doc("For an NX8 `format`: the error allowed in quantization steps instead."),
    "snr": number().doc("The lowest signal-to-noise ratio allowed, in dB, over the whole array."),
}
