"""Build steps that setup.py and the test emulator share."""
