"""The CUDA backend: the runtime on the driver API, and a planner per kernel family."""
