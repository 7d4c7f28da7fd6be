"""Monitors that raise alerts: on drift, baselines, columns and rejections."""
