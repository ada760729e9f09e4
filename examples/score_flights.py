"""Train on the demo's version, and score flights that the model has not seen.

python examples/score_flights.py out/flights
"""

import sys

import lvqfro

output = sys.argv[1]
model = lvqfro.train(output)
flights = lvqfro.read(output, part="holdout")
flights["predicted"] = model.predict(flights)
flights["chance_late"] = model.predict_proba(flights)[:, list(model.classes_).index("late")]

is_late = flights.arrival == "late"
is_flagged = flights.predicted == "late"
print(f"\nThe model flags a flight whose chance of being late is {model.threshold_:.2f} or more.")
print(f"That is {is_flagged.mean():.1%} of {len(flights):,} unseen flights.")
print(f"Of those, {is_late[is_flagged].mean():.0%} were late, against {is_late.mean():.0%} of all.")
print("The five that it finds riskiest:")
shown = ["carrier", "origin", "dest", "chance_late", "predicted", "arrival"]
print(flights.nlargest(5, "chance_late")[shown].round(2).to_string(index=False))
