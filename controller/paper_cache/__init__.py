"""The experiment of Bajpai, Chakraborty and Gupta, "Adapting Deep Learning for Content Caching Frameworks
in Device-to-Device Environments"."""

BASELINES = ("lru", "lfu")
LEARNED = ("lr", "ncf", "vrnn", "vdnn", "r2-d2d", "attention")
# The paper allows one hop, so the product is shown both as it ships and held to that rule.
PRODUCT = ("placement-1hop", "placement")
POLICIES = BASELINES + LEARNED + PRODUCT
MAIN_POLICIES = (*BASELINES, *LEARNED, "placement")
