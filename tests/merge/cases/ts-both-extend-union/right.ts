type Mode = "car" | "foot" | "van";
