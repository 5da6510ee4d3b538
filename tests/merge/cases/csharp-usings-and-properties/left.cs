using System;
using System.IO;

class Trip
{
    public int Seats { get; set; }

    [Required]
    public bool Night { get; set; }
}
