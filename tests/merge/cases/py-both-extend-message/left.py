log(f"{name}: miles={miles}, night={night}")
