"""What differs for compute capability 9.0. The build runs this file too, so it imports nothing."""

CAPABILITY = 90


def retarget(ptx: bytes) -> bytes:
    """Switch on the instructions that wait in comments, which older GPUs lack."""
    return ptx.replace(b".target sm_80", b".target sm_90").replace(b"// sm_90: ", b"")
