log(f"{name}: miles={miles}, child={child}")
