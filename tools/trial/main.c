// SPDX-License-Identifier: MIT
/* The program on which the doctor tries memsc. The trial is over before main() starts. */
int main(void)
{
	return 0;
}
