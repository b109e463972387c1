"""Runs as format 1 stored them. Every later version must open and finish these, so never make them again."""
