using System;

class Trip
{
    public int Seats { get; set; }
}
