"""Speech, through Whisper. Each stretch of up to 30 seconds is a block, cited by when it starts."""

import io
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bookwheel import readers
from bookwheel.errors import InputError, MissingExtraError
from bookwheel.models.files import locate
from bookwheel.readers.builder import Builder
from bookwheel.readers.formats import SOUND_SIGNATURES
from bookwheel.readers.reading import File, Reading
from bookwheel.settings import Settings

Sound = NDArray[np.float32]
_RATE = 16_000
_STRETCH = 30 * _RATE  # Whisper's window
_PAUSE = _RATE // 5
_SILENCE = 0.001  # of full scale; Whisper makes up words for silence


def read(file: File) -> Reading:
    if "audio" not in readers.installed_extras():
        raise MissingExtraError("It is a recording, which needs speech recognition", "audio")
    builder, done = Builder(), 0
    for sound in _stretches(_samples(file.data)):
        if np.abs(sound).max() > _SILENCE:
            builder.seconds = round(done / _RATE, 1)
            builder.paragraph(_transcribe(sound))
        done += len(sound)
        file.heartbeat()
    return builder.finish()


def _samples(data: bytes) -> Iterator[Sound]:
    import av

    demuxer = next(name for name, mark in SOUND_SIGNATURES.items() if re.match(mark, data, re.DOTALL))
    resampler = av.AudioResampler("flt", "mono", _RATE)
    try:
        # With the format named, FFmpeg cannot take the file for a playlist and open what that points to.
        with av.open(io.BytesIO(data), "r", format=demuxer) as container:
            if not container.streams.audio:
                raise InputError("It has no sound. Exclude it.")
            for frame in container.decode(audio=0):
                for part in resampler.resample(frame):
                    yield part.to_ndarray().ravel().astype(np.float32)
    except av.FFmpegError as error:
        advice = "Save it again as MP3 or WAV."
        raise InputError(f"The recording is damaged ({error.strerror}). {advice}") from error


def _stretches(samples: Iterator[Sound]) -> Iterator[Sound]:
    """Cut at the quietest moment of each window's last third, so as not to cut a word."""
    held: list[Sound] = []
    count = 0
    for part in samples:
        held.append(part)
        count += len(part)
        while count > _STRETCH:
            sound, earliest = np.concatenate(held), _STRETCH * 2 // 3
            loudness = np.abs(sound[earliest:_STRETCH]).reshape(-1, _PAUSE).mean(axis=1)
            cut = earliest + int(loudness.argmin()) * _PAUSE + _PAUSE // 2
            yield sound[:cut]
            held, count = [sound[cut:]], count - cut
    if count > _PAUSE:
        yield np.concatenate(held)


def _transcribe(sound: Sound) -> str:
    processor, model = _whisper()
    features = processor(sound, sampling_rate=_RATE, return_tensors="pt").input_features
    options = {"task": "transcribe"} if model.generation_config.is_multilingual else {}
    tokens = model.generate(features.to(model.device, model.dtype), **options)
    return str(processor.batch_decode(tokens, skip_special_tokens=True)[0])


@cache
def _whisper() -> tuple[Any, Any]:
    import transformers

    settings = Settings.from_environment()
    source = locate(settings.speech_model, "", settings.cache_folder)
    processor = transformers.WhisperProcessor.from_pretrained(source.configs)
    load = transformers.WhisperForConditionalGeneration.from_pretrained
    try:
        return processor, load(source.name, revision=source.revision, local_files_only=True)
    except OSError:
        return processor, load(source.name, revision=source.revision)
