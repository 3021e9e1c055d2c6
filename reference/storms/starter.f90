! Energy storms: a correct sequential program to start from. The rules are in statement.md.
! Usage: PROGRAM SIZE STORM_FILE...
program storms
    use, intrinsic :: iso_fortran_env, only: int64, output_unit, real64
!MPI    use mpi
    implicit none
    type :: storm
        integer, allocatable :: particles(:, :) ! a position and an energy in each column
    end type storm
    type(storm), allocatable :: all_storms(:)
    integer, allocatable :: positions(:)
    real, allocatable :: values(:)
    character(4096) :: word
    integer :: cells, s, rank = 0
!MPI    integer :: error
    integer(int64) :: start, finish, rate

!MPI    ! For now every rank solves the whole problem: share the work by rank.
!MPI    call MPI_Init(error)
!MPI    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call get_command_argument(1, word)
    read (word, *) cells
    allocate (all_storms(command_argument_count() - 1))
    allocate (positions(size(all_storms)), values(size(all_storms)))
    do s = 1, size(all_storms)
        call get_command_argument(s + 1, word)
        call read_storm(trim(word), all_storms(s))
    end do

    call system_clock(start, rate)
    call simulate()
    call system_clock(finish)
    if (rank == 0) then
        print '(a, f12.6)', 'Time: ', real(finish - start, real64)/real(rate, real64)
        print '(a, *(1x, i0, 1x, f0.6))', 'Result:', (positions(s), values(s), s=1, size(all_storms))
        flush (output_unit) ! the judge's clock stops here
    end if
!MPI    call MPI_Finalize(error)

contains

    ! ==== PARALLELISE FROM HERE ====

    subroutine simulate()
        real, allocatable :: layer(:)
        real :: energy
        integer(int64) :: position
        integer :: s, p, k

        allocate (layer(0:cells - 1), source=0.0)
        do s = 1, size(all_storms)
            ! 1. Every particle adds energy to every cell.
            do p = 1, size(all_storms(s)%particles, 2)
                position = all_storms(s)%particles(1, p)
                energy = real(all_storms(s)%particles(2, p))*1000/real(cells)
                do k = 0, cells - 1
                    layer(k) = layer(k) + energy/sqrt(real(abs(position - k) + 1))
                end do
            end do

            ! 2. Each interior cell becomes the mean of three.
            layer(1:cells - 2) = ((layer(0:cells - 3) + layer(1:cells - 2)) + layer(2:cells - 1))/3

            ! 3. The highest positive cell that is above both neighbours.
            positions(s) = 0
            values(s) = 0
            do k = 1, cells - 2
                if (layer(k) > layer(k - 1) .and. layer(k) > layer(k + 1) .and. layer(k) > values(s)) then
                    positions(s) = k
                    values(s) = layer(k)
                end if
            end do
        end do
    end subroutine simulate

    ! ==== PARALLELISE UP TO HERE ====

    ! The judge's clock starts when the first file is opened.
    subroutine read_storm(path, found)
        character(*), intent(in) :: path
        type(storm), intent(out) :: found
        integer :: file, count

        open (newunit=file, file=path, status='old', action='read')
        read (file, *) count
        allocate (found%particles(2, count))
        rewind (file)
        read (file, *) count, found%particles
        close (file)
    end subroutine read_storm
end program storms
