"""What a pixel agent sees: the OpenCV reduction and the cell atlas."""
