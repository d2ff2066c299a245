"""MCPower's power of the arm, adjusted for three covariates. Usage: python mcpower_script.py MODEL REPLICATES"""

import sys

from mcpower import MCPower

name, formula, n = sys.argv[1], "y = arm + x1 + x2 + x3", 200
if name == "linear":
    model = MCPower(formula)
elif name == "logistic":
    model = MCPower(formula, family="logit").set_baseline_probability(0.3)
elif name == "poisson":
    model = MCPower(formula, family="poisson").set_baseline_rate(2.0)
else:
    model, n = MCPower(formula + " + (1|cluster)", family="lme").set_cluster("cluster", ICC=0.15, n_clusters=30), 300
model.set_variable_type("arm=binary")
model.set_effects("arm=0.3, x1=0.2, x2=0.1, x3=0.0")
print(model.find_power(n, target_test="arm", n_sims=int(sys.argv[2]), verbose=False, progress_callback=False))
