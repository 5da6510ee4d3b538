log(f"{name}: miles={miles}")
