SELECT 'name' FROM boat;
