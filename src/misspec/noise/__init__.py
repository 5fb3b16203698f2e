"""Noise with a memory: the processes, and the one Kalman filter that serves fits and periods."""
