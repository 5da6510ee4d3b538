SELECT 'flag' FROM boat;
