"""Arithmetic, linear algebra and threads. Nothing here knows what an SVM is."""
