const seats = 2;
book(seats, true);
