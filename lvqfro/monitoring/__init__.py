"""What carries over between runs: is the source sound, and which split is a row in?"""
