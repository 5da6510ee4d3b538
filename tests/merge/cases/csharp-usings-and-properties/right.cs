using System;
using System.Linq;

class Trip
{
    public int Seats { get; set; }

    [Required]
    public bool Child { get; set; }
}
