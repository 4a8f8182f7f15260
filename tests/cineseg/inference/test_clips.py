from hypothesis import given, settings
from hypothesis import strategies as st

from cineseg.inference.clips import plan_clips
from cineseg.inference.settings import InferenceSettings


@settings(derandomize=True, database=None, deadline=None)
@given(
    frames=st.integers(2, 70),
    slices=st.integers(1, 5),
    anchor=st.integers(0, 69),
    context=st.integers(0, 3),
    snippet=st.integers(1, 10),
)
def test_clips_label_each_image_once_with_its_context_around_the_cycle(frames, slices, anchor, context, snippet):
    chosen = InferenceSettings(context_frames=context, snippet_frames=snippet)
    clips = list(plan_clips(frames, slices, anchor % frames, chosen))
    labelled = sorted((clip.z, frame) for clip in clips for frame in clip.labelled_frames)
    assert labelled == [(z, frame) for z in range(slices) for frame in range(frames)]
    for clip in clips:
        assert len(clip.frames) % snippet == 0
        assert context <= clip.labelled.start < clip.labelled.stop <= len(clip.frames) - context
        assert clip.frames[1:] == [(frame + 1) % frames for frame in clip.frames[:-1]]


def test_a_single_frame_is_not_repeated():
    clips = plan_clips(1, 2, 0, InferenceSettings(context_frames=2, snippet_frames=5))
    assert [clip.frames for clip in clips] == [[0], [0]]
