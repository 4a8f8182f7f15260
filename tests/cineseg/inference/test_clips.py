from hypothesis import given, settings
from hypothesis import strategies as st

from cineseg.inference.clips import plan_clips
from cineseg.inference.settings import InferenceSettings


@settings(derandomize=True, database=None, deadline=None)
@given(
    frames=st.integers(10, 70),
    slices=st.integers(1, 5),
    anchor=st.integers(0, 69),
    context=st.integers(0, 3),
    snippet=st.integers(1, 10),
)
def test_clips_label_each_image_once_with_its_context_around_the_cycle(frames, slices, anchor, context, snippet):
    chosen = InferenceSettings(context_frames=context, snippet_frames=snippet)
    clips = list(plan_clips(frames, slices, anchor % frames, chosen))
    labelled = sorted((z, frame) for clip in clips for frame, z in zip(*clip.labelled_images, strict=True))
    assert labelled == [(z, frame) for z in range(slices) for frame in range(frames)]
    for clip in clips:
        (seen,) = clip.frames
        assert len(seen) % snippet == 0
        assert context <= clip.labelled.start < clip.labelled.stop <= len(seen) - context
        assert seen[1:] == [(frame + 1) % frames for frame in seen[:-1]]


def test_frames_that_are_far_apart_are_no_sequence():
    clips = plan_clips(3, 2, 0, InferenceSettings(context_frames=2, snippet_frames=5))
    assert [(clip.slices, clip.frames) for clip in clips] == [([z] * 3, [[0], [1], [2]]) for z in (0, 1)]
