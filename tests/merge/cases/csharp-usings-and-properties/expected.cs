using System;
using System.IO;
using System.Linq;

class Trip
{
    public int Seats { get; set; }

    [Required]
    public bool Night { get; set; }

    [Required]
    public bool Child { get; set; }
}
