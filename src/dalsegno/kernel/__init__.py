"""Driving one run: its flow's private loop, its steps, replay, safe points and memory."""
